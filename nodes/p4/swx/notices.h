/* Packets and digests that wait for the control plane. The first two bytes of each name its owner, and each owner has
 * room of its own, so none can crowd out another's. */
#ifndef NF_NOTICES_H
#define NF_NOTICES_H

#include "switch.h"

enum notice_kind { NOTICE_PACKET, NOTICE_DIGEST };

/* With `always`, it is kept even if its owner's room is full. */
void notice_add(enum notice_kind kind, const uint8_t *data, uint16_t length, bool always);

/* For the worker. */
bool notices_wait(void);

/* An eventfd, to be written when the first one waits. */
void notices_announce_on(int doorbell);
void notices_clear(void);

#endif
