protoc = find_program('protoc-c', native: true)
proto_files = files('capture.proto', 'control.proto', 'names.proto')
messages = custom_target(
  'messages',
  input: proto_files,
  output: [
    'capture.pb-c.h',
    'control.pb-c.h',
    'names.pb-c.h',
    'capture.pb-c.c',
    'control.pb-c.c',
    'names.pb-c.c',
  ],
  command: [protoc, '--proto_path', '@CURRENT_SOURCE_DIR@', '--c_out', '@OUTDIR@', '@INPUT@'],
)

libevent_openssl = dependency('libevent_openssl', required: get_option('tls'))
openssl = dependency(
  libevent_openssl.found() ? 'openssl' : '',
  version: '>= 1.1.1',
  required: get_option('tls'),
)
configure_file(
  input: 'tls_config.h.in',
  output: 'tls_config.h',
  configuration: {'have_tls': openssl.found().to_int()},
)

protocol_needs = [
  common,
  openssl,
  dependency('libprotobuf-c'),
  dependency('libtraceevent', include_type: 'system'),
  dependency('libxxhash'),
  dependency('libzstd'),
  dependency('threads'),
]
protocol_library = static_library(
  'gvprotocol',
  messages,
  files(
    'capture_file.c',
    'codec.c',
    'compress.c',
    'decoder.c',
    'encoder.c',
    'events.c',
    'firing.c',
    'frame.c',
    'generic_events.c',
    'heartbeat.c',
    'key.c',
    'message.c',
    'name_match.c',
    'near_names.c',
    'options.c',
    'outcome.c',
    'pairing.c',
    'perf_record.c',
    'probes.c',
    'reader.c',
    'side_band.c',
    'span_edges.c',
    'span_rules.c',
    'syscall_table.c',
    'syscalls.c',
    'task_state.c',
    'tls.c',
    'tracepoint.c',
    'triggers.c',
    'user_stack.c',
    'window.c',
  ),
  dependencies: protocol_needs,
)
protocol = declare_dependency(
  link_with: protocol_library,
  sources: [messages[0], messages[1], messages[2]],
  dependencies: protocol_needs,
)

install_headers('gavial_mark.h')
