#!/bin/sh
# The shell step of a job that builds and tests by itself. Only its end is new: it turns the log
# into JUnit, and its exit status is the step's. Publish the test report "results.xml".
set -eu

rm -f results.xml
make
status=0
make -k check >check.log 2>&1 || status=$?
cat check.log
mpitally parse check.log --exit-code "$status" --junit results.xml
