- id: infersweep-check
  name: infersweep check
  description: Find faults in a change to a benchmark catalog before anything runs
  language: golang
  entry: infersweep check
  # A branch's changelog entry may be in an earlier commit, so the whole branch is judged.
  args: [--base, origin/HEAD]
  pass_filenames: false
  always_run: true
