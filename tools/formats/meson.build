tools_sources += files(
  'carried_names.c',
  'cause_text.c',
  'check_format.c',
  'csv_text.c',
  'diff_format.c',
  'event_format.c',
  'firing_format.c',
  'folded.c',
  'info_json.c',
  'json.c',
  'json_writer.c',
  'migrate_json.c',
  'pprof.c',
  'profile_json.c',
  'signals_format.c',
  'span_values.c',
  'stat_json.c',
  'table.c',
  'why_json.c',
  'why_text.c',
)

tools_needs += dependency('zlib')
tools_sources += custom_target(
  'pprof',
  input: 'pprof.proto',
  output: ['pprof.pb-c.h', 'pprof.pb-c.c'],
  command: [protoc, '--proto_path', '@CURRENT_SOURCE_DIR@', '--c_out', '@OUTDIR@', '@INPUT@'],
)
