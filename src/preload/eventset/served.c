#include "eventset/served.h"

struct served served;
