#!/bin/sh
# Stands for `fmlock` on a fake world's PATH, where a real one could not see the sessions. It fails the test.
echo "$*" >>"$0.ran"
exit 1
