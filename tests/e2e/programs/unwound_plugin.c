/* Built with two sizes of frame, so that the same addresses have other unwinding rules. */
#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

void call_back(void (*function)(void));

void call_back(void (*function)(void)) {
    volatile char bytes[FRAME_BYTES];
    bytes[0] = 0;
    function();
    (void)bytes[0];
}
