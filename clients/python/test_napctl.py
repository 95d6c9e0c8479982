"""Tests against a real daemon, which TestPython in cmd/napctl starts. They run in its directory."""

from __future__ import annotations

import os
import time
import unittest
from datetime import datetime, timezone
from pathlib import Path

import napctl

URL = os.environ["DAEMON_URL"]


def over_tls(name: str) -> napctl.Client:
    return napctl.Client(URL, token=Path(f"{name}.token").read_text(), cafile="cert.pem")


class ClientTest(unittest.TestCase):
    def setUp(self) -> None:
        self.admin, self.alice, self.bob = napctl.Client(), over_tls("alice"), over_tls("bob")

    def test_a_lease_from_request_to_release(self) -> None:
        self.assertEqual(self.alice.get_power_state("w1"), "off")
        self.assertEqual(self.alice.get_request_state("w1"), "free")
        self.assertIsNone(self.alice.get_request_user("w1"))
        self.assertIsNone(self.alice.get_request_date("w1"))
        began = datetime.now(timezone.utc).replace(microsecond=0)
        with self.alice.request(["w1", "w2"], seconds=600, reason="a test") as lease:
            lease.wait()
            on = [name for name, node in self.admin.get_info("nas,w[1-3]").items() if node["power"] == "on"]
            self.assertEqual(on, ["nas", "w1", "w2"])
            self.assertEqual(self.bob.get_node_info("w1")["leases"][0]["reason"], "a test")
            self.assertEqual(self.bob.get_request_state("w1"), "requested")
            self.assertEqual(self.bob.get_request_user("w1"), "alice")
            date = self.bob.get_request_date("w1")
            self.assertTrue(date and began <= date < lease.until, date)
            first, until = lease.id, lease.until
            lease.extend(1200)
            self.assertGreater(lease.until, until)
            self.assertEqual(self.bob.leases(), [lease])
            self.assertEqual(lease.id, first)
            with self.assertRaisesRegex(napctl.Refused, "alice") as refused:
                self.bob.request("w1")
            self.assertEqual(refused.exception.status, 409)
            with self.assertRaises(napctl.Refused) as refused:
                self.bob.leases()[0].release()
            self.assertEqual(refused.exception.status, 403)
            self.assertEqual(self.alice.release("w2"), ["w2"])
            lease.extend()
            self.assertEqual((lease.id, lease.nodes), (first, ["w1"]))
        self.assertEqual(self.alice.leases(), [])
        lease.release()
        self.assertRaises(napctl.Refused, lease.wait)

    def test_requesting_a_count_of_a_kind(self) -> None:
        with self.admin.request_kind("cpu", 2, reason="steered") as lease:
            self.assertEqual((len(lease.nodes), lease.reason), (2, "steered"))
        with self.assertRaisesRegex(napctl.Refused, "no node has the kind"):
            self.admin.request_kind("tape", 1)

    def test_requesting_a_count_from_a_tag(self) -> None:
        with self.admin.request("worker", count=3) as lease:
            self.assertEqual(len(lease.nodes), 3)

    def test_waiting_ends(self) -> None:
        with self.alice.request("slow") as lease, self.assertRaisesRegex(napctl.NotReady, "timed out.*slow"):
            lease.wait(timeout=0)
        with self.alice.request("broken") as lease, self.assertRaisesRegex(napctl.NotReady, "broken"):
            lease.wait(interval=0.05)

    def test_waiting_outlasts_the_daemon_but_not_the_lease(self) -> None:
        gone = napctl.Client("nothing.sock")
        for year, ending in [(9999, "timed out"), (2000, "ran out")]:
            lease = napctl.Lease(1, "alice", ["w1"], datetime(year, 1, 1, tzinfo=timezone.utc), False, "", gone)
            self.assertRaisesRegex(napctl.NotReady, f"{ending}: no answer", lease.wait, timeout=0.01)

    def test_dependencies(self) -> None:
        self.assertIn("nas", self.alice.get_dependency("w4", "run"))
        self.assertEqual(self.alice.get_dependency("w4", "on"), "")
        self.admin.set_dependency("w4", "on", "w1, w2 | w3")
        self.assertEqual(self.admin.call("GET", "/v1/overlays")["overlays"][0]["any_of"], ["w1,w2", "w3"])
        self.admin.set_dependency("w4", "on", [["w3"]])
        self.assertIn("w3", self.alice.get_dependency("w4", "on"))
        self.admin.set_dependency("w4", "on", None)
        self.assertEqual(self.alice.get_dependency("w4", "on"), "")
        self.assertRaises(napctl.Refused, self.admin.set_dependency, "nas", "run", "w1")
        self.assertRaises(napctl.Refused, self.alice.set_dependency, "w4", "on", "w1")

    def test_set_power_state(self) -> None:
        self.assertEqual(self.admin.get_power_state("mute/<b>"), "unknown")
        self.admin.set_power_state("mute/<b>", "off")
        # The Go test ends a wait that would last for ever.
        while self.admin.get_power_state("mute/<b>") != "off":
            time.sleep(0.01)

    def test_a_hold_with_an_end(self) -> None:
        self.assertEqual(self.admin.hold("mute/<b>", seconds=600, reason="new fan"), ["mute/<b>"])
        self.assertIn("until", self.admin.get_node_info("mute/<b>")["hold"])
        self.assertEqual(self.admin.unhold("mute/<b>"), ["mute/<b>"])
        self.assertRaises(ValueError, self.admin.hold, "mute/<b>", seconds=0)
        self.assertRaisesRegex(napctl.Refused, "no node has the tag", self.admin.hold, "tag:nothing")

    def test_only_an_admin_ends_a_quarantine(self) -> None:
        self.assertEqual(self.admin.unquarantine("mute/<b>"), [])
        self.assertRaisesRegex(napctl.Refused, "admin", self.alice.unquarantine, "mute/<b>")

    def test_events(self) -> None:
        self.assertEqual(next(self.alice.events()), ("fleet", {}))

    def test_no_token_and_no_daemon(self) -> None:
        with self.assertRaises(napctl.Refused) as refused:
            napctl.Client(URL, cafile="cert.pem").get_info()
        self.assertEqual(refused.exception.status, 401)
        with self.assertRaisesRegex(napctl.Unreachable, "CERTIFICATE_VERIFY_FAILED"):
            napctl.Client(URL, token="anything").get_info()
        self.assertRaisesRegex(napctl.Unreachable, "nothing.sock", napctl.Client("nothing.sock").get_info)
        self.assertRaises(ValueError, self.admin.get_info, [])

    def test_a_token_is_neither_shown_nor_sent_in_the_clear(self) -> None:
        # Making a client opens no connection.
        for address, token in [
            ("http://head.invalid", "secret"),
            ("https://a:secret@127.0.0.1", ""),
            (URL, "secret\nx"),
        ]:
            with self.assertRaises(ValueError) as caught:
                napctl.Client(address, token=token)
            self.assertNotIn("secret", str(caught.exception))


if __name__ == "__main__":
    unittest.main()
