/* Built twice, with two names for PLUGIN_WORK, so that two modules take turns at one address. */
void PLUGIN_WORK(void);
void run(void);

__attribute__((noinline)) void PLUGIN_WORK(void) {
    for (volatile int i = 0; i < 20000; i++) {
    }
}

void run(void) {
    PLUGIN_WORK();
    __asm__ volatile(""); /* not a tail call */
}
