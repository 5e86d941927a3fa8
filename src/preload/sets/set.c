#include "sets/set.h"

SPARSE struct table sets;
SPARSE struct set first_sets[];
