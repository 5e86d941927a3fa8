install_man('papifast.1', 'papifast-log.5', 'papifast.7')
