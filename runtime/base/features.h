/* -DTIMELINE_MINIMAL keeps the recorder, JSON dumps and the shutdown file. It leaves out whole
 * files, which site_scons/parts.py lists, and embedder_api/minimal stands in for those. Code that
 * stays may test this constant, so that the compiler drops what can no longer happen. */
#ifndef TIMELINE_RUNTIME_BASE_FEATURES_H
#define TIMELINE_RUNTIME_BASE_FEATURES_H

#ifdef TIMELINE_MINIMAL
#define IS_MINIMAL 1
#else
#define IS_MINIMAL 0
#endif

/* Whoever builds the minimal library with -Os wants one copy of each function. That build also does
 * without most of the short ways that only repeat a general one. */
#if IS_MINIMAL && defined(__OPTIMIZE_SIZE__)
#define PREFERS_SIZE 1
#else
#define PREFERS_SIZE 0
#endif

#endif
