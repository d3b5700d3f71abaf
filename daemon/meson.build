udev = dependency('libudev', required: get_option('udev'))
daemon_needs = [protocol, dependency('libevent_core'), udev]
daemon_sources = files('daemon.c', 'settings.c')
subdir('capture')
subdir('perf')
subdir('server')
subdir('system')

daemon_library = static_library(
  'gvdaemon',
  daemon_sources,
  c_args: ['-DGV_HAVE_UDEV=@0@'.format(udev.found().to_int())],
  dependencies: daemon_needs,
)
daemon = declare_dependency(link_with: daemon_library, dependencies: daemon_needs)
daemon_main = files('main.c')
