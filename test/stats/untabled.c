/* Compiled without unwind tables. */
void call_without_tables(void (*function)(void)) {
    function();
    __asm__ volatile(""); /* Not a tail call. */
}
