executable(
  'gaviald-faulty',
  daemon_main,
  'faults.c',
  dependencies: daemon,
  link_args: ['-Wl,--wrap=gv_perf_open,--wrap=gv_ring_peek'],
)
executable('make-fixture', 'make_fixture.c', dependencies: test_support)
workload = executable('workload', 'workload.c', dependencies: [common, dependency('threads')])
# A sanitizer's own page faults would be counted with it.
executable(
  'toucher',
  'toucher.c',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
)
# It is no part of what is tested, and should start quickly.
executable('stall-witness', 'stall_witness.c', override_options: ['b_sanitize=none'])
executable('marks', 'marks.c', include_directories: root, dependencies: dependency('threads'))
# Its timing is what is tested, which a sanitizer would change.
executable(
  'planted',
  'planted.c',
  include_directories: root,
  c_args: ['-fno-omit-frame-pointer'],
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
)
executable('decode', 'decode.c', dependencies: daemon)
executable('map_calls', 'map_calls.c', override_options: ['b_sanitize=none'])
executable('name-addresses', 'name_addresses.c', dependencies: tools)
