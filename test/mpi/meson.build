mpi_programs = []
foreach name, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  mpi = dependency(package, required: false, include_type: 'system')
  if mpi.found()
    mpi_programs += executable(
      'ranks-' + name,
      'ranks.c',
      dependencies: [papi, mpi],
    )
  endif
endforeach

test(
  'mpi',
  executable(
    'mpi_test',
    'mpi_test.cpp',
    dependencies: [test_support, tool_dependency],
    override_options: test_options,
  ),
  protocol: 'gtest',
  depends: [papifast_tool, papifast_library] + mpi_programs + rig_targets,
  timeout: 300,
)
