#include "jobs.h"

int main(int argc, char **argv) {
    return run_job(argc, argv);
}
