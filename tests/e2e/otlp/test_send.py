"""`timeline send`, against an endpoint that fails in each way."""

import email.utils
import itertools
import ssl
import time
import unittest

import receiving
import support
from cli_support import span
from receiving import DISCONNECT, HANG, Answer, failure, outline, partial_success

SECRET = "s3cr3t+T0ken"


class Send(receiving.TestCase):
    def setUp(self):
        super().setUp()
        self.trace = self.write([span("outer", 1, 9), span("inner", 2, 3)])

    def send(self, url, *arguments, status=0, **variables):
        """Returns what it said. The variables lack their OTEL_EXPORTER_OTLP_."""
        env = {f"OTEL_EXPORTER_OTLP_{name}": value
               for name, value in {"ENDPOINT": url, **variables}.items()}
        result = self.timeline("send", *(arguments or [self.trace]), env=env, status=status)
        self.assertEqual(result.stdout, "")
        self.assertNotIn("s3cr3t", result.stderr)
        return result.stderr

    def test_the_standard_variables_choose_the_path_the_headers_and_the_compression(self):
        endpoint = self.endpoint()
        url = endpoint.url
        self.assertIn("took 2 spans", self.send(url))
        self.send(f"{url}/base/", HEADERS=f" Authorization = Bearer%20{SECRET} ,x-pair=a=b,x-empty=",
                  COMPRESSION="GZIP", PROTOCOL="http/protobuf", TRACES_ENDPOINT="")
        self.send(f"{url}/base", TRACES_ENDPOINT=url, HEADERS="x-all=1", TRACES_HEADERS="x-traces=1",
                  COMPRESSION="gzip", TRACES_COMPRESSION="none")
        said = self.send(url, self.trace, f"--endpoint={url}/option?k=v", TRACES_ENDPOINT=url,
                         COMPRESSION="zstd", TIMEOUT="10s")
        self.assertRegex(said, "TIMEOUT is ignored.*\n.*COMPRESSION is ignored")
        self.assertEqual([post.path for post in endpoint.posts],
                         ["/v1/traces", "/base/v1/traces", "/", "/option/v1/traces?k=v"])
        plain, compressed, specific, _ = (post.headers for post in endpoint.posts)
        self.assertEqual(plain["Content-Type"], "application/x-protobuf")
        self.assertRegex(plain["User-Agent"], r"libtimeline/\d")
        self.assertEqual([compressed[name] for name in
                          ("Authorization", "x-pair", "x-empty", "Content-Encoding")],
                         [f"Bearer {SECRET}", "a=b", "", "gzip"])
        self.assertEqual([specific[name] for name in ("x-all", "x-traces", "Content-Encoding")],
                         [None, "1", None])
        self.assertEqual(len({post.body for post in endpoint.posts}), 1)
        self.assertEqual(outline(endpoint.taken()), "outer(inner)")

    def test_a_bad_setting_is_named_and_nothing_is_sent(self):
        endpoint = self.endpoint()
        for name, value in [("PROTOCOL", "grpc"), ("HEADERS", SECRET), ("HEADERS", f"a b={SECRET}"),
                            ("TRACES_HEADERS", f"a={SECRET}%0D%0Ab:c"), ("CLIENT_KEY", SECRET),
                            ("TRACES_ENDPOINT", f"file://{self.directory}/{SECRET}"),
                            ("TRACES_ENDPOINT", endpoint.url.removeprefix("http://"))]:
            self.assertIn(f"OTEL_EXPORTER_OTLP_{name}",
                          self.send(endpoint.url, status=2, **{name: value}))
        cut = self.write(b"\x0a\x7fshort", "cut.otlp")
        self.assertIn("cut.otlp is not an OTLP request", self.send(endpoint.url, cut, status=2))
        self.assertIn("No such file", self.send(endpoint.url, "missing.otlp", status=2))
        self.assertEqual(endpoint.posts, [])

    def test_large_files_go_in_requests_of_the_stated_size(self):
        big = self.write([span("s", 2 * time, 1, args={"text": "x" * 1000}) for time in range(2500)])
        (self.directory / "folder").mkdir()
        self.timeline("convert", big, "-o", "folder/big.otlp")
        expected = receiving.decode((self.directory / "folder/big.otlp").read_bytes())
        self.assertEqual(len(expected), 2500)
        for path in big, "folder":
            endpoint = self.endpoint()
            self.send(endpoint.url, path)
            self.assertEqual([len(post.body) <= 10**6 for post in endpoint.posts], [True] * 3)
            self.assertEqual(endpoint.taken(), expected)

        endpoint = self.endpoint(failure(400, "bad"))
        said = self.send(endpoint.url, big, status=2)
        self.assertEqual(len(endpoint.posts), 3)
        self.assertIn(f"took {len(endpoint.taken())} spans", said)
        self.assertIn(f"rejected {2500 - len(endpoint.taken())} of", said)

    def test_what_may_pass_is_tried_again_with_the_same_request(self):
        for answer in failure(429), failure(502), failure(503), failure(504), DISCONNECT, HANG:
            endpoint = self.endpoint(answer)
            self.send(endpoint.url, TIMEOUT="1000" if answer is HANG else "")
            self.assertGreaterEqual(len(endpoint.posts), 2)
            self.assertEqual(len({post.body for post in endpoint.posts}), 1)
            self.assertEqual(outline(endpoint.taken()), "outer(inner)")

    def test_it_waits_longer_each_time_and_for_as_long_as_it_is_asked(self):
        endpoint = self.endpoint(failure(429, Retry_After=1), failure(502), failure(502))
        self.send(endpoint.url)
        waits = [later.time - post.time for post, later in itertools.pairwise(endpoint.posts)]
        self.assertEqual([wait >= least for wait, least in zip(waits, (1, 0.5, 1))], [True] * 3)

        date = int(time.time()) + 3
        endpoint = self.endpoint(failure(503, Retry_After=email.utils.formatdate(date, usegmt=True)))
        self.send(endpoint.url)
        self.assertGreaterEqual(time.time(), date - 0.1)

        endpoint = self.endpoint(failure(503, "come back tomorrow", Retry_After=86400))
        self.assertIn("503: come back tomorrow", self.send(endpoint.url, status=2))

    def test_an_endpoint_that_is_down_is_waited_for_but_not_for_ever(self):
        endpoint = self.enterContext(receiving.Endpoint())
        self.assertIn(f"cannot send to {endpoint.url}",
                      self.send(endpoint.url, self.trace, "--retry-for=300ms", status=2))
        process = self.start(support.TIMELINE, "send", self.trace, "--endpoint", endpoint.url)
        self.assertTrue(any("trying again" in line for line in process.stderr))
        endpoint.listen()
        self.assertEqual(process.wait(), 0)
        self.assertEqual(outline(endpoint.taken()), "outer(inner)")

    def test_a_refusal_is_final_and_shows_no_secret(self):
        elsewhere = self.endpoint()
        for answer, words in [
                (failure(400, "bad id"), "rejected 2 of 2 spans: HTTP status 400: bad id"),
                (failure(401, f"no such token: {SECRET}\x1b"), "401: no such token: ***?"),
                (Answer(404, b"/s3cr3t-path\r\n", {"Content_Type": "text/plain"}), "404: /***\n"),
                (failure(500), "500"), (failure(307, Location=elsewhere.url), "307"),
                (Answer(200, b"<p>Log in", {"Content_Type": "text/html"}), "web page"),
                (Answer(200, bytes(5 << 20)), "over 4 MiB"),
                (partial_success(1, "too old"), "rejected 1 of 2 spans: too old")]:
            endpoint = self.endpoint(answer)
            url = endpoint.url.replace("//", "//me:s3cr3t-word@") + "/s3cr3t-path?key=s3cr3t-query"
            self.assertIn(words, self.send(url, status=2, HEADERS=f"authorization=Bearer {SECRET}"))
            self.assertEqual(len(endpoint.posts), 1)
        self.assertEqual(elsewhere.posts, [])
        endpoint = self.endpoint(partial_success(0, "slow down"))
        self.assertIn("warns: slow down", self.send(endpoint.url))

    def test_tls_checks_the_server_and_can_prove_the_client(self):
        server = self.certificate("server", "IP:127.0.0.1")
        client = self.certificate("client", "DNS:client.invalid")
        tls, misnamed = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*server)
        misnamed.load_cert_chain(*client)
        endpoint, impostor = self.endpoint(tls=tls), self.endpoint(tls=misnamed)
        self.assertIn("certificate", self.send(endpoint.url, status=2, INSECURE="true"))
        self.assertIn("certificate", self.send(impostor.url, status=2, CERTIFICATE=client[0]))
        self.assertEqual(endpoint.posts + impostor.posts, [])
        self.send(endpoint.url, CERTIFICATE=server[0])

        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_verify_locations(client[0])
        self.send(endpoint.url, self.trace, "--retry-for=0", status=2, CERTIFICATE=server[0])
        self.send(endpoint.url, CERTIFICATE=server[0], CLIENT_CERTIFICATE=client[0],
                  TRACES_CLIENT_KEY=client[1])
        self.assertEqual(len(endpoint.taken()), 4)

    def test_other_commands_do_not_load_libcurl(self):
        self.assertNotIn("curl", support.run("ldd", support.TIMELINE).stdout)


if __name__ == "__main__":
    unittest.main()
