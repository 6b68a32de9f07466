/* The waiting room, ahead of the pipeline: the packets of held paths wait there, in order. */
#ifndef NF_ROOM_H
#define NF_ROOM_H

#include "traffic.h"

/* Takes those arrivals that must wait, and gives the number of the rest, which it moves to the front. */
unsigned room_divert(struct arrival arrivals[], unsigned count);

/* Runs the released packets that are due. False if none waits. */
bool room_release(void);

/* For the worker, or once it has stopped. */
void room_clear(void);

json_t *room_described(void);

#endif
