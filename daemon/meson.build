udev = dependency('libudev', required: get_option('udev'))
libsystemd = dependency('libsystemd', required: get_option('systemd'))
daemon_needs = [protocol, libevent_core, libevent_openssl, udev, libsystemd]
daemon_sources = files('config.c', 'daemon.c', 'settings.c')
subdir('capture')
subdir('flight')
subdir('log')
subdir('names')
subdir('perf')
subdir('server')
subdir('signals')
subdir('system')
subdir('triggers')

# The keeping of snapshots waits on files and handles no events, so it is compiled for size.
flight_library = static_library(
  'gvflight',
  flight_sources,
  override_options: get_option('optimization') == '2' ? ['optimization=s'] : [],
  dependencies: daemon_needs,
)
daemon_library = static_library(
  'gvdaemon',
  daemon_sources,
  link_whole: flight_library,
  c_args: [
    '-DGV_HAVE_SYSTEMD=@0@'.format(libsystemd.found().to_int()),
    '-DGV_HAVE_UDEV=@0@'.format(udev.found().to_int()),
    '-DGV_DEFAULT_CONFIG="@0@"'.format(sysconfdir / 'gavial/gaviald.conf'),
    '-DGV_DEFAULT_KEY="@0@"'.format(sysconfdir / 'gavial/key'),
  ],
  dependencies: daemon_needs,
)
daemon = declare_dependency(link_with: daemon_library, dependencies: daemon_needs)
daemon_main = files('main.c')
