# ./dev fuzz builds everything with clang and this flag. Any other build gets plain tests.
with_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_link_args = with_libfuzzer ? ['-fsanitize=fuzzer'] : []
foreach wrapped : [
  'gv_door_empty',
  'gv_door_free',
  'gv_door_listen',
  'gv_door_new',
  'gv_perf_open',
  'gv_tracefs_open',
]
  fuzz_link_args += '-Wl,--wrap=' + wrapped
endforeach

# How many changed inputs each is given as a plain test.
plain_runs = {
  'btf': 1000,
  'codec': 3000,
  'formats': 5000,
  'frames': 500,
  'index': 500,
  'markers': 1000,
  'options': 3000,
  'perf_data': 500,
  'programs': 1000,
  'requests': 300,
  'trace_dat': 600,
  'trace_text': 400,
  'tracks': 1000,
}
fuzz_sources = ['harness.c', 'reading.c', 'scene.c', with_libfuzzer ? 'libfuzzer.c' : 'plain.c']
foreach name, runs : plain_runs
  fuzz_sources += name + '.c'
endforeach
fuzz = executable(
  'fuzz',
  fuzz_sources,
  dependencies: [test_support, daemon],
  link_args: fuzz_link_args,
)
foreach name, runs : with_libfuzzer ? {} : plain_runs
  test(
    'fuzz_' + name,
    fuzz,
    args: [name, runs.to_string()],
    workdir: meson.project_source_root(),
    suite: 'unit',
    timeout: 300,
  )
endforeach
