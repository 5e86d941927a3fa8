# The command compiles these too: there is one way from a segment to a log.
logfile_sources = files('logfile/encode.c', 'logfile/regions.c', 'logfile/store.c', 'logfile/tally.c')

preload_sources += logfile_sources + files(
  'clock.c',
  'identity.c',
  'modules.c',
  'overhead.c',
  'process.c',
  'recorder.c',
  'regions.c',
  'segment.c',
  'sets.c',
  'sites.c',
  'slow.c',
  'stats.c',
  'sweep.c',
  'thread.c',
  with_stacks ? 'unwind.c' : 'caller_only.c',
)
