#include "attach/served.h"

struct served served;
