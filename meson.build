project(
  'gavial',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.63',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-D_TIME_BITS=64',
  '-DGV_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wno-format-truncation',
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
    # gv_fail() and its kin are -1, and are also used as statements.
    '-Wno-unused-value',
  ),
  language: 'c',
)
# A board's daemon is kept small: it leaves out what only the tools call in common/ and protocol/.
if not get_option('tools')
  add_project_arguments('-ffunction-sections', '-fdata-sections', language: 'c')
  add_project_link_arguments('-Wl,--gc-sections', language: 'c')
endif
root = include_directories('.')
sysconfdir = get_option('prefix') / get_option('sysconfdir')

# common/libevent_time.c says why.
libevent_core = dependency('libevent_core')
libevent_time_size = cc.get_define(
  'EVENT__SIZEOF_TIME_T',
  prefix: '#include <event2/event-config.h>',
  dependencies: libevent_core,
)
time_size = cc.sizeof(
  'time_t',
  prefix: '#include <time.h>',
  args: ['-D_FILE_OFFSET_BITS=64', '-D_TIME_BITS=64'],
)
libevent_time_sources = []
if libevent_time_size == '4' and time_size == 8
  libevent_time_sources = files('common/libevent_time.c')
  foreach call : [
    'bufferevent_set_timeouts',
    'event_add',
    'event_base_gettimeofday_cached',
    'event_base_init_common_timeout',
    'event_base_loopexit',
    'event_base_once',
    'event_pending',
    'evhttp_connection_set_timeout_tv',
    'evhttp_set_timeout_tv',
  ]
    add_project_arguments('-D@0@=gv_wide_@0@'.format(call), language: 'c')
  endforeach
endif

subdir('common')
subdir('protocol')

# The programs are defined here, so that they are built side by side at the top.
subdir('daemon')
gaviald = executable('gaviald', daemon_main, dependencies: daemon, install: true)

if get_option('tools')
  subdir('tools')
  gavial = executable('gavial', tools_main, dependencies: tools, install: true)
  subdir('prometheus')
endif

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found() and get_option('tools')
  subdir('tests')
endif

subdir('completion')
subdir('man')
subdir('systemd')
