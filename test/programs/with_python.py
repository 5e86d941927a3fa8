"""Counts on the simulated PMU through python-papi, whose extension module embeds PAPI."""

import ctypes
import sys

from pypapi import events
from pypapi import papi_low as papi

Work = ctypes.CFUNCTYPE(None, ctypes.c_uint64)
work = Work.in_dll(ctypes.CDLL(None), "simpmu_controls")  # The first of the controls.

papi.library_init()
event_set = papi.create_eventset()
papi.add_event(event_set, events.PAPI_TOT_INS)
papi.add_event(event_set, events.PAPI_L1_TCM)
for region in range(int(sys.argv[1])):
    papi.start(event_set)
    work(region)
    print(papi.read(event_set))
    work(2)
    print(papi.accum(event_set, [1, 2]))
    papi.reset(event_set)
    work(4)
    print(papi.stop(event_set))
print("end")
