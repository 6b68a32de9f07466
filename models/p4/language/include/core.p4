// What `#include <core.p4>` declares. The front end itself implements each name after __builtin.
#ifndef _CORE_P4_
#define _CORE_P4_

error { NoError, PacketTooShort, NoMatch, StackOutOfBounds, HeaderTooShort, ParserTimeout, ParserInvalidArgument }
match_kind { exact, ternary, lpm }
action NoAction() {}
__builtin packet_in, packet_out, verify, static_assert;

#endif
