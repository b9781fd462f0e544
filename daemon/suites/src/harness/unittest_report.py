"""`python -m unittest`, with a JUnit report written to the file that the first argument names."""

from __future__ import annotations

import os
import sys
import unittest
from typing import Any
from xml.etree import ElementTree


class Result(unittest.TextTestResult):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cases: dict[str, ElementTree.Element] = {}

    def case(self, test: Any) -> ElementTree.Element:
        # A subtest counts as the test that it is part of.
        full = getattr(test, "test_case", test).id()
        if full not in self.cases:
            scope, _, name = full.rpartition(".")
            self.cases[full] = ElementTree.Element("testcase", classname=scope, name=name)
        return self.cases[full]

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.case(test)

    def report(self) -> ElementTree.Element:
        for test, trace in self.failures + self.errors:
            unloaded = type(test).__name__ == "_FailedTest"
            failure = ElementTree.SubElement(self.case(test), "failure")
            failure.set("message", "collection failure" if unloaded else "")
            failure.text = trace
        for test in self.unexpectedSuccesses:
            ElementTree.SubElement(self.case(test), "failure", message="unexpected success")
        for test, _ in self.skipped + self.expectedFailures:
            if not hasattr(test, "test_case") and len(self.case(test)) == 0:
                ElementTree.SubElement(self.case(test), "skipped")
            self.case(test)
        suite = ElementTree.Element("testsuite")
        suite.extend(self.cases.values())
        return suite


class Runner(unittest.TextTestRunner):
    resultclass = Result


if __name__ == "__main__":
    destination = sys.argv.pop(1)
    sys.path[0] = os.getcwd()
    result: Any = unittest.main(module=None, testRunner=Runner, exit=False).result
    ElementTree.ElementTree(result.report()).write(destination)
    sys.exit(not result.wasSuccessful())
