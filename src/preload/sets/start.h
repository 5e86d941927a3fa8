/* A start on the locked route. */
#pragma once

int start_set(int number);
