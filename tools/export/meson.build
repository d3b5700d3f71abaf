tools_sources += files(
  'csv.c',
  'export.c',
  'gav.c',
  'gav_ledger.c',
  'gav_samples.c',
  'perf.c',
  'perf_header.c',
  'perfetto.c',
  'perfetto_sched.c',
  'perfetto_tracks.c',
  'profiles.c',
  'sqlite.c',
)
tools_sources += custom_target(
  'perfetto',
  input: 'perfetto.proto',
  output: ['perfetto.pb-c.h', 'perfetto.pb-c.c'],
  command: [protoc, '--proto_path', '@CURRENT_SOURCE_DIR@', '--c_out', '@OUTDIR@', '@INPUT@'],
)
