foreach program : get_option('tools') ? ['gavial', 'gaviald'] : ['gaviald']
  install_data(
    'gavial.bash',
    rename: program,
    install_dir: get_option('datadir') / 'bash-completion/completions',
  )
endforeach
