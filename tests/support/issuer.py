"""An OIDC issuer on loopback, which also hands out tokens as GitHub Actions does."""

import json
import secrets
import threading
import time
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

COMMIT = "c0ffee" + "0" * 34
DISCOVERY = "/.well-known/openid-configuration"
TRICKLE = object()


@cache
def key(_name):
    return rsa.generate_private_key(65537, 2048)


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asked = []
        self.claims = {
            "repository": "acme/tiny",
            "ref": "refs/tags/v1.0",
            "ref_type": "tag",
            "sha": COMMIT,
        }
        self.documents = {DISCOVERY: {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}}
        self.use_key("first")
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def use_key(self, name):
        self.key_name = name
        public = jwt.algorithms.RSAAlgorithm.to_jwk(key(name).public_key(), as_dict=True)
        self.documents["/keys"] = {"keys": [public | {"kid": name, "alg": "RS256"}]}

    def token(self, audience, *, signer=None, algorithm="RS256", kid=None, **changes):
        """None takes a claim out."""
        now = int(time.time())
        usual = {"iss": self.url, "aud": audience, "iat": now, "exp": now + 300}
        claims = usual | {"jti": secrets.token_hex(8)} | self.claims | changes
        return jwt.encode(
            {name: value for name, value in claims.items() if value is not None},
            None if algorithm == "none" else signer or key(self.key_name),
            algorithm,
            {"kid": kid or self.key_name},
        )

    @property
    def github_variables(self):
        return {
            "GITHUB_ACTIONS": "true",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "of-the-job",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.asked.append(url.path)
        document = self.server.documents.get(url.path)
        if url.path == "/token" and self.headers["Authorization"].endswith(" of-the-job"):
            query = parse_qs(url.query)
            assert query["api-version"] == ["2.0"]
            document = {"value": self.server.token(query["audience"][0])}
        with suppress(OSError):
            if document is TRICKLE:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
                while self.wfile.write(b"."):
                    time.sleep(0.02)
            self.send_response(404 if document is None else 200)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass
