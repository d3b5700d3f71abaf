udev = dependency('libudev', required: get_option('udev'))
libsystemd = dependency('libsystemd', required: get_option('systemd'))
daemon_needs = [protocol, libevent_core, libevent_openssl, udev, libsystemd]
daemon_sources = []
rarely_run_sources = files('config.c', 'daemon.c', 'settings.c')
subdir('bpf')
subdir('capture')
subdir('flight')
subdir('log')
subdir('names')
subdir('perf')
subdir('probes')
subdir('server')
subdir('signals')
subdir('system')
subdir('triggers')

daemon_arguments = [
  '-DGV_HAVE_SYSTEMD=@0@'.format(libsystemd.found().to_int()),
  '-DGV_HAVE_UDEV=@0@'.format(udev.found().to_int()),
  '-DGV_DEFAULT_CONFIG="@0@"'.format(sysconfdir / 'gavial/gaviald.conf'),
  '-DGV_DEFAULT_KEY="@0@"'.format(sysconfdir / 'gavial/key'),
]
# What plans a capture or waits on files handles no events, so it is compiled for size.
rarely_run_library = static_library(
  'gvrare',
  rarely_run_sources,
  c_args: daemon_arguments,
  override_options: get_option('optimization') == '2' ? ['optimization=s'] : [],
  dependencies: daemon_needs,
)
daemon_library = static_library(
  'gvdaemon',
  daemon_sources,
  link_whole: rarely_run_library,
  c_args: daemon_arguments,
  dependencies: daemon_needs,
)
daemon = declare_dependency(link_with: daemon_library, dependencies: daemon_needs)
daemon_main = files('main.c')
