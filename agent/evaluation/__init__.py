"""The evaluation gate: the test cases that a release must pass before it is rolled out.

`schema`, `notation` and `suite` read the cases. `runs` has `process` run them in a sandbox
(`rebooking.ops.sandbox`), where `grading` marks each step. `scorecard` turns the results into a
verdict, and `gate` says whether a release has passed.
"""
