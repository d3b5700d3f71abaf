install_data('gavial.rules.yml', 'prometheus.yml', install_dir: get_option('datadir') / 'gavial')
