install_man('papifast.1', 'papifast-log.5')
if fs.exists('papifast.7')
  install_man('papifast.7')
endif
