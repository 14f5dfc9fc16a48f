"""A connection to the server that holds its answers, to make races in a browser repeatable."""

import re

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.support.server import settle


class SlowLine:
    """Between `hold` and `release`, what the server says does not reach the page."""

    def __init__(self, page):
        self.page, self.held = page, None
        page.route_web_socket(re.compile("stream"), self._connect)
        page.reload()
        settle(page)

    def _connect(self, socket):
        self.socket = socket
        socket.connect_to_server().on_message(
            lambda said: socket.send(said) if self.held is None else self.held.append(said)
        )

    def hold(self):
        self.held = []

    def await_run(self):
        """Until the server has ended one more run."""
        heard = len(self.held)
        while not any(
            ForwardMsg.FromString(m).HasField("script_finished") for m in self.held[heard:]
        ):
            self.page.wait_for_timeout(20)

    def await_whole_page(self):
        """Until the server has ended a run of the whole page."""
        while not any(
            said.HasField("script_finished") and said.script_finished == said.FINISHED_SUCCESSFULLY
            for said in map(ForwardMsg.FromString, self.held)
        ):
            self.page.wait_for_timeout(20)

    def release(self):
        while self.held:  # More may arrive meanwhile, and must not overtake these.
            self.socket.send(self.held.pop(0))
        self.held = None
