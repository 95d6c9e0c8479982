"""A BMC on pyghmi, the stack under VirtualBMC. Its arguments are the port, the user name and the password."""

import sys
import time
from pathlib import Path

from pyghmi.ipmi.bmc import Bmc  # type: ignore[import-not-found]


def append(name: str, line: str) -> None:
    with Path(name).open("a", encoding="ascii") as file:
        file.write(line + "\n")


def switch(command: str, power: str) -> None:
    append("commands", f"{time.time_ns()} {command}")
    append("power", power)


class Machine(Bmc):  # type: ignore[misc]
    """Keeps its power and its commands in the files that ipmi_chassis.sh uses."""

    def get_power_state(self) -> int:
        return int(Path("power").read_text(encoding="ascii").split()[-1])

    def power_on(self) -> None:
        switch("on", "1")

    def power_shutdown(self) -> None:
        switch("shutdown", "0")

    def power_off(self) -> None:
        switch("cut", "0")


Machine(
    {sys.argv[2]: sys.argv[3]}, port=int(sys.argv[1]), address="::ffff:127.0.0.1"
).listen()
