"""Builds libtimeline. `scons -h` lists the targets and settings; docs/building.md explains them."""

import os

import amalgamation
import installation
import parts
import python_binding
import toolchain

EnsureSConsVersion(4, 0)
SetOption("num_jobs", os.cpu_count())
DefaultEnvironment(tools=[])

Help("""Targets
  (none)                         every part whose dependencies are installed
  core, service, unwind, lua,    one part
  cli
  python                         the package and the hosts' library, for each of PYTHONS
  examples, tests, tests/NAME    the examples; all Check suites, or one
  fuzz, fuzz/NAME                libFuzzer programs (with VARIANT=fuzz)
  install, amalgamation, dist    an installation; timeline.c and timeline.h; a release archive

Settings, as NAME=VALUE
""" + toolchain.describe_settings())

env = toolchain.environment(ARGUMENTS)
os.makedirs(env["BUILD"], exist_ok=True)
SConsignFile(env.subst("$BUILD/.sconsign"))
env.VariantDir("$BUILD/objects", ".", duplicate=False)

builder = parts.Parts(env)
built = parts.declare(builder, COMMAND_LINE_TARGETS)
built |= python_binding.declare(builder, COMMAND_LINE_TARGETS)
Default([file for files in built.values() for file in files])
installation.declare(env, built)
amalgamation.declare(env)

archive = env.Command("$BUILD/libtimeline-${VERSION}.tar.gz", [],
                      "git archive --prefix=libtimeline-$VERSION/ -o $TARGET HEAD")
env.Alias("dist", env.AlwaysBuild(archive))
