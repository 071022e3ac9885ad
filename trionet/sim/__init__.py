"""A seeded network in virtual time, on which the real server and client run unchanged."""

from trionet.sim._host import Host
from trionet.sim._lab.result import Result
from trionet.sim._lab.rig import Rig, measure
from trionet.sim._lab.run import run_scenario
from trionet.sim._link import Link
from trionet.sim._network import Network, open_network
from trionet.sim._upgrade import check_upgrade, save_release

__all__ = [
    "Host",
    "Link",
    "Network",
    "Result",
    "Rig",
    "check_upgrade",
    "measure",
    "open_network",
    "run_scenario",
    "save_release",
]
