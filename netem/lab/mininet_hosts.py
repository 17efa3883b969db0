"""Makes a lab's hosts and links with Mininet.

The lab talks in lines of JSON on descriptor 3. It sends its plan, gets each host's
process, and may then send a text with which to open the prompt. Addresses and shapes
are the lab's to set: without netem, TCLink would leave a link unimpaired. Nothing is
stopped here, since all of it ends with the lab's PID namespace.
"""

import json
import socket
from typing import Any, TypedDict

from mininet.cli import CLI
from mininet.link import Link
from mininet.log import output, setLogLevel
from mininet.net import Mininet
from mininet.node import Node
from mininet.util import makeIntfPair

HUB = "_hub"


class End(TypedDict):
    host: str
    interface: str


class Cable(TypedDict):
    ends: list[End]
    taps: list[str] | None


class Plan(TypedDict):
    hosts: list[str]
    links: list[Cable]
    spokes: list[Cable]


class DelayLine(Link):
    """A link whose two ends each lead to the hub, where the lab joins them."""

    def __init__(
        self, a: Node, b: Node, hub: Node, taps: list[str], **params: Any
    ) -> None:
        self.hub, self.taps = hub, taps
        super().__init__(a, b, **params)

    def makeIntfPair(self, name_a: str, name_b: str, *rest: Any, **_: Any) -> None:
        for name, tap, node in zip((name_a, name_b), self.taps, rest[2:], strict=True):
            makeIntfPair(name, tap, node1=node, node2=self.hub, deleteIntfs=False)


class Prompt(CLI):
    identchars = CLI.identchars + "-."  # Nodes' names may have them.


def build(plan: Plan) -> Mininet:
    Mininet.inited = True  # Or it would raise the whole machine's limits.
    net = Mininet(controller=None, build=False)
    for name in plan["hosts"]:
        net.addHost(name)
    hub = net.addHost(HUB, inNamespace=False)
    for cable in plan["links"] + plan["spokes"]:
        a, b = cable["ends"]
        line = {"cls": DelayLine, "hub": hub, "taps": cable["taps"]}
        net.addLink(
            a["host"],
            b["host"],
            intfName1=a["interface"],
            intfName2=b["interface"],
            **(line if cable["taps"] else {}),
        )
    return net


def main() -> None:
    setLogLevel("output")
    lab = socket.socket(fileno=3)
    orders = lab.makefile()
    net = build(json.loads(orders.readline()))
    lab.sendall(json.dumps({host.name: host.pid for host in net.hosts}).encode())
    if greeting := orders.readline():
        for host in net.hosts:
            for interface in host.intfList():
                interface.updateIP()
        output(json.loads(greeting))
        Prompt(net)


if __name__ == "__main__":
    main()
