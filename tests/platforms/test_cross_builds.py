"""The whole core, linked for systems that cannot run here, and its unwinder on AArch64."""

import unittest

import support
import targets
from support import PROGRAMS, ROOT, run


class CrossBuilds(support.TestCase):
    def zig(self, triple):
        prefix = support.provided("zig")
        return targets.Target(["env", f"ZIG_GLOBAL_CACHE_DIR={prefix}/cache", prefix / "bin/zig", "cc",
                               "-target", triple, "-O0", "-g0", "-fno-sanitize=undefined"],
                              libraries=["-pthread"])

    def test_it_links_for_macos(self):
        macos = self.zig("aarch64-macos")
        program = macos.link(*macos.compile(targets.STRICT, PROGRAMS / "minimal_host.c"), *macos.core(),
                             *macos.dependencies())
        self.assertEqual(program.read_bytes()[:8], bytes.fromhex("cffaedfe0c000001"))  # Mach-O, arm64

    def test_the_minimal_build_links_for_the_bsds(self):
        for system in ("FreeBSD", "NetBSD"):
            with self.subTest(system):
                bsd = self.zig(f"x86_64-{system.lower()}")
                program = bsd.link(*bsd.compile(targets.STRICT, PROGRAMS / "minimal_host.c"),
                                   *bsd.core("-DTIMELINE_MINIMAL"))
                self.assertIn(system.encode(), program.read_bytes())

    def test_samples_have_native_stacks_on_aarch64(self):
        libunwind = support.provided("libunwind-arm64")
        folders = [libunwind / "usr/lib/aarch64-linux-gnu", libunwind / "lib/aarch64-linux-gnu"]
        arm = targets.Target([support.require("aarch64-linux-gnu-gcc"), "-g", "-Wl,--build-id"],
                             [support.require("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"])
        unwinder = arm.link("-std=c11", "-O2", "-Wall", "-Wextra", "-Wconversion", "-Werror",
                            "-D_GNU_SOURCE", "-shared", "-fPIC", "-fvisibility=hidden", f"-I{ROOT}/include",
                            f"-isystem{libunwind}/usr/include/aarch64-linux-gnu",
                            *ROOT.glob("embedder_api/unwind/*.c"), f"-L{folders[0]}", "-lunwind-generic",
                            name="libtimeline-unwind.so.0")
        host = arm.compile([*targets.STRICT, "-O2"], targets.PROGRAMS / "sampled.c")
        program = arm.link(*host, *arm.core(), *arm.dependencies())
        search = ":".join(map(str, [unwinder.parent, *folders]))
        ran = arm.run(program, cwd=self.directory, env={"QEMU_SET_ENV": f"LD_LIBRARY_PATH={search}"})
        self.assertEqual(ran.stderr, "")
        folded = run(support.TIMELINE, "flame", self.directory / "sampled.timeline", "--of", "samples",
                     "--folded").stdout
        stacks = dict(line.rsplit(" ", 1) for line in folded.splitlines())
        whole = sum(int(weight) for stack, weight in stacks.items() if stack.endswith(";main;keep_busy;spin"))
        self.assertGreater(whole, sum(map(int, stacks.values())) * 0.8, stacks)


if __name__ == "__main__":
    unittest.main()
