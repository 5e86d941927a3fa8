#include "base/undo.h"

struct undo_calls undo_calls;
