"""Fail unless pytest's JUnit report shows that the Redis tests ran, with none skipped."""

import sys
from xml.etree import ElementTree

cases = [
    case
    for case in ElementTree.parse(sys.argv[1]).iter("testcase")
    if b"redis" in ElementTree.tostring(case).lower()  # in its name, or in the reason for a skip
]
skipped = [case for case in cases if case.find("skipped") is not None]
if skipped or not cases:
    sys.exit(f"The Redis tests must run here: {len(cases)} were found, {len(skipped)} skipped.")
