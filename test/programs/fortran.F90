! Every call that papifast speeds up, through PAPI's Fortran interface.
program fortran
  use, intrinsic :: iso_c_binding
  implicit none
  include 'f90papi.h'

  interface
    subroutine work(units) bind(c)
      import :: c_long
      integer(c_long), value :: units
    end subroutine
    subroutine watch_calls() bind(c)
    end subroutine
    subroutine report_calls(name) bind(c)
      import :: c_char
      character(kind=c_char) :: name(*)
    end subroutine
  end interface

  integer :: set, status, round
  integer(c_long_long) :: values(2)

  status = PAPI_VER_CURRENT
  call papif_library_init(status)
  set = PAPI_NULL
  call papif_create_eventset(set, status)
  call papif_add_event(set, PAPI_TOT_INS, status)
  call papif_add_event(set, PAPI_L1_TCM, status)
  if (status /= PAPI_OK) error stop 'papif_add_event'

  do round = 1, 50
    if (round == 40) call watch_calls()
    call papif_start(set, status)
    call work(int(round, c_long))
    call papif_read(set, values, status)
    call work(2_c_long)
    call papif_accum(set, values, status)
    print *, status, values
    call work(4_c_long)
    call papif_reset(set, status)
    call work(8_c_long)
    call papif_stop(set, values, status)
    print *, status, values
  end do
  call report_calls('hot' // c_null_char)
  print '(a)', 'end'
end program
