test_support = declare_dependency(
  link_with: static_library(
    'gvtestsupport',
    'support/builder.c',
    'support/made_run.c',
    'support/random_capture.c',
    'support/sessions.c',
    dependencies: tools,
  ),
  dependencies: [tools, cmocka],
)
# For a cmocka program: test(NAME, PROGRAM, kwargs: unit_test)
unit_test = {
  'protocol': 'tap',
  'env': {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
  'suite': 'unit',
  'timeout': 300,
}

subdir('fuzz')
subdir('bench')
subdir('programs')
subdir('symbols')
subdir('ui')
subdir('unit')

# The system's own Python first, since that is the one that its packages are for.
python = find_program('/usr/bin/python3', 'python3', required: false)
if python.found() and run_command(python, '-c', 'import pytest', check: false).returncode() == 0
  test(
    'e2e',
    python,
    args: ['-m', 'pytest', '-q', '-m', 'not full', 'tests/e2e'],
    env: {'GAVIAL_BUILD': meson.project_build_root()},
    workdir: meson.project_source_root(),
    suite: 'e2e',
    is_parallel: false,
    timeout: 1200,
  )
endif
