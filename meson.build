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
root = include_directories('.')

subdir('common')
subdir('protocol')

# The programs are defined here, so that they are built side by side at the top.
subdir('daemon')
gaviald = executable('gaviald', daemon_main, dependencies: daemon, install: true)

if get_option('tools')
  subdir('tools')
  gavial = executable('gavial', tools_main, dependencies: tools, install: true)
endif

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found() and get_option('tools')
  subdir('tests')
endif
