"""A file for `hierviz app --sign-in`, and a proxy to put in front of it."""

import asyncio
import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

OWNER, FIRST, SECOND = (f"{name}@example.org" for name in ("owner", "first", "second"))


def sign_in_text(app="http://127.0.0.1:8501", provider="http://127.0.0.1:9400"):
    return f"""owners = ["{OWNER}"]
readers = ["{FIRST}", "{SECOND}"]

[auth]
redirect_uri = "{app}/oauth2callback"
cookie_secret = "{"x" * 32}"
client_id = "hierviz"
client_secret = "of the test"
server_metadata_url = "{provider}/.well-known/openid-configuration"
"""


@contextmanager
def tls_proxy(port, folder):
    """End TLS on a loopback port, which is yielded, and pass the bytes on to `port`."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now = datetime.now(UTC)
    certificate = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now, now + timedelta(days=1)
    ).sign(key, SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "proxy.pem").write_bytes(private + certificate.public_bytes(Encoding.PEM))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "proxy.pem")

    async def copy(reader, writer):
        with suppress(OSError), closing(writer):
            while part := await reader.read(2**16):
                writer.write(part)
                await writer.drain()

    async def connect(from_browser, to_browser):
        with suppress(OSError, asyncio.CancelledError), closing(to_browser):
            from_app, to_app = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(copy(from_browser, to_app), copy(from_app, to_browser))

    async def serve():
        with closing(await asyncio.start_server(connect, sock=listener, ssl=tls)):
            await asyncio.to_thread(done.wait)

    listener, done = socket.create_server(("127.0.0.1", 0)), threading.Event()
    (thread := threading.Thread(target=asyncio.run, args=(serve(),))).start()
    try:
        yield listener.getsockname()[1]
    finally:
        done.set()
        thread.join()
