// Shares TOTAL units among chains, with nothing to configure: a chain may hold no more than is still free. One chain
// alone gets half, and each further one finds some left. It is the dynamic threshold of shared-memory switches.
//
// A question may come every cycle. Two cycles later `room` answers it, and `take` says whether the units are taken.
`default_nettype none

module nf_nat_quota #(
    parameter TOTAL = 128,  // a power of two
    parameter SLOT = 6  // bits
) (
    input wire clk,
    input wire rst,
    output wire ready,

    input wire [SLOT-1:0] ask_slot,
    input wire [$clog2(TOTAL):0] ask_units,  // 0 in a cycle with no question
    output reg room,
    input wire take,

    input wire give,  // one unit
    input wire [SLOT-1:0] give_slot,
    output reg [$clog2(TOTAL):0] free
);
    localparam BITS = $clog2(TOTAL) + 1;

    // A chain holds the difference of two counts that only rise, so each RAM has one writer.
    (* ram_style = "distributed" *) reg [BITS-1:0] taken[0:(1<<SLOT)-1];
    (* ram_style = "distributed" *) reg [BITS-1:0] returned[0:(1<<SLOT)-1];

    reg [SLOT:0] cleared;
    reg clearing_3, taking_3, giving_1;
    assign ready = cleared[SLOT];

    reg [SLOT-1:0] slot_1, slot_2, slot_3, give_slot_1;
    reg [BITS-1:0] units_1, units_2, units_3, held_1;
    reg [BITS:0] unsettled_1;
    wire [BITS-1:0] settled = free - (taking_3 ? units_3 : {BITS{1'b0}}) + {{(BITS - 1) {1'b0}}, giving_1};

    always @(posedge clk) begin
        held_1 <= taken[ask_slot] - returned[ask_slot];
        // The two questions before this one have yet to reach `free`, so they count as if they were granted.
        unsettled_1 <= {1'b0, ask_units} + {1'b0, units_1} + {1'b0, units_2};
        room <= {2'b00, held_1} + {1'b0, unsettled_1} <= {2'b00, free};
        {slot_2, slot_1, units_3, units_2, units_1} <= {slot_1, ask_slot, units_2, units_1, ask_units};

        {taking_3, giving_1, clearing_3} <= {take, give, !ready};
        slot_3 <= ready ? slot_2 : cleared[SLOT-1:0];
        give_slot_1 <= ready ? give_slot : cleared[SLOT-1:0];
        if (taking_3 || clearing_3) taken[slot_3] <= clearing_3 ? {BITS{1'b0}} : taken[slot_3] + units_3;
        if (giving_1 || clearing_3) returned[give_slot_1] <= clearing_3 ? {BITS{1'b0}} : returned[give_slot_1] + 1'b1;

        free <= ready ? settled : TOTAL[BITS-1:0];
        cleared <= rst ? {(SLOT + 1) {1'b0}} : ready ? cleared : cleared + 1'b1;
    end
endmodule

`default_nettype wire
