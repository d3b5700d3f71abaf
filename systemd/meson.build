configuration_folder = sysconfdir / 'gavial'
configurations = ['gaviald.conf']

if libsystemd.found()
  configurations += ['boot.conf', 'flight.conf']
  # Not systemd.pc's folders, which would lie outside the prefix.
  unit_folder = get_option('unitdir')
  capabilities = ' '.join(
    'CAP_DAC_READ_SEARCH',
    'CAP_IPC_LOCK',
    'CAP_PERFMON',
    'CAP_SYS_ADMIN',
    'CAP_SYS_NICE',
    'CAP_SYS_PTRACE',
    'CAP_SYSLOG',
  )
  confinement = import('fs').read('confinement').replace('@capabilities@', capabilities)
  units = ['gaviald', 'gaviald-boot', 'gaviald-flight', 'gaviald-key']
  if get_option('tools')
    units += 'gavial-exporter'
    configurations += 'boards.conf'
    install_data(
      'gavial-exporter.sysusers',
      rename: 'gavial-exporter.conf',
      install_dir: 'lib/sysusers.d',
    )
  endif
  foreach unit : units
    configure_file(
      input: unit + '.service.in',
      output: unit + '.service',
      configuration: {
        'bindir': get_option('prefix') / get_option('bindir'),
        'sysconfdir': sysconfdir,
        'capabilities': capabilities,
        'confinement': confinement.strip(),
      },
      install_dir: unit_folder,
    )
  endforeach
  install_data('gaviald.socket', install_dir: unit_folder)
  install_data('gavial.sysusers', rename: 'gaviald.conf', install_dir: 'lib/sysusers.d')
endif

foreach name : configurations
  meson.add_install_script('install-configuration', files(name), configuration_folder)
endforeach
