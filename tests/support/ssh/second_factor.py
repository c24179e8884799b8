"""A server that asks for a one-time code. OpenSSH can do so only through PAM, which a test cannot set up."""

import asyncio
import contextlib
import os
import threading
import warnings

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import asyncssh

CODE = "492817"


class _Gate(asyncssh.SSHServer):
    def kbdint_auth_supported(self):
        return True

    def get_kbdint_challenge(self, username, lang, submethods):
        return "", "", "", [("Verification code: ", False)]

    def validate_kbdint_response(self, username, responses):
        return responses == [CODE]


async def _copy(source, sink):
    with contextlib.suppress(OSError, asyncssh.Error):
        while data := await source.read(1 << 16):
            sink.write(data)
    sink.close()


@contextlib.contextmanager
def second_factor_server(host_key, home):
    """Yields its port, on loopback."""

    async def run(process):
        pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
        env = {"HOME": str(home), "SHELL": "/bin/sh", "PATH": os.defpath}
        child = await asyncio.create_subprocess_shell(process.command, env=env, **pipes)
        await asyncio.gather(_copy(process.stdin, child.stdin), _copy(child.stdout, process.stdout))
        await child.wait()

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=_Gate,
            server_host_keys=[host_key],
            process_factory=run,
            encoding=None,
        )

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield server.get_port()
    finally:
        loop.call_soon_threadsafe(server.close)
