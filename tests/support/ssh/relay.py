"""A TCP relay on loopback that drops, freezes and delays what it carries."""

import contextlib
import socket
import threading
import time


class Relay:
    def __init__(self, target_port):
        self.delay = 0.0  # each way
        self.refuses = False
        self.connections = 0
        self.round_trips = 0  # how often the client spoke after the server had
        self._target = ("127.0.0.1", target_port)
        self._flowing = threading.Event()
        self._flowing.set()
        self._sockets = []
        self._server_spoke = True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def drop(self):
        """Returns whether there had been a connection since the last time."""
        sockets, self._sockets = self._sockets, []
        _shut(sockets)
        return bool(sockets)

    def freeze(self):
        """Nothing passes and nothing closes, as when a laptop sleeps."""
        self._flowing.clear()

    def thaw(self):
        self._flowing.set()

    def close(self):
        _shut([self._listener])
        self._listener.close()
        self.drop()
        self.thaw()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.refuses:
                    client.close()
                    continue
                self.connections += 1
                server = socket.create_connection(self._target)
                self._sockets += (client, server)
                for way in ((client, server, False), (server, client, True)):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, from_server):
        with source, contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                time.sleep(self.delay)
                self._flowing.wait()
                self.round_trips += self._server_spoke and not from_server
                self._server_spoke = from_server
                sink.sendall(data)
        self._flowing.wait()
        _shut([sink])


def _shut(sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
