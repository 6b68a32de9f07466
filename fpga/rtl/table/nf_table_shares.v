// How many entries each slot owns, against how many it may. The answer comes three cycles after the slot.
//
// One write can give an entry to one slot and take it from another, so gains and losses are counted in separate
// memories. Only their difference matters, and they may wrap.
`default_nettype none

module nf_table_shares #(
    parameter SLOT_BITS = 6,
    parameter COUNT_BITS = 13
) (
    input  wire                  clk,
    input  wire                  clear,
    input  wire [SLOT_BITS-1:0]  clear_slot,
    input  wire                  grant,
    input  wire [SLOT_BITS-1:0]  grant_slot,
    input  wire [COUNT_BITS-1:0] grant_entries,
    input  wire                  gain,
    input  wire [SLOT_BITS-1:0]  gain_slot,
    input  wire                  loss,
    input  wire [SLOT_BITS-1:0]  loss_slot,
    input  wire [SLOT_BITS-1:0]  slot,
    output reg                   under,
    output reg                   over
);
    localparam SLOTS = 1 << SLOT_BITS;
    localparam [COUNT_BITS-1:0] NONE = 0;

    (* ram_style = "distributed" *) reg [COUNT_BITS-1:0] shares [0:SLOTS-1];
    (* ram_style = "distributed" *) reg [COUNT_BITS-1:0] gains [0:SLOTS-1];
    (* ram_style = "distributed" *) reg [COUNT_BITS-1:0] losses [0:SLOTS-1];

    reg clearing, granting, gaining, losing;
    reg [SLOT_BITS-1:0] granted, gainer, loser;
    reg [COUNT_BITS-1:0] entries, gained, lost, share, owned, limit;

    always @(posedge clk) begin
        clearing <= clear;
        {granting, granted, entries} <= clear ? {1'b1, clear_slot, NONE} : {grant, grant_slot, grant_entries};
        {gaining, gainer} <= clear ? {1'b1, clear_slot} : {gain, gain_slot};
        {losing, loser} <= clear ? {1'b1, clear_slot} : {loss, loss_slot};
        if (granting) shares[granted] <= entries;
        if (gaining) gains[gainer] <= clearing ? NONE : gains[gainer] + 1'b1;
        if (losing) losses[loser] <= clearing ? NONE : losses[loser] + 1'b1;

        {gained, lost, share} <= {gains[slot], losses[slot], shares[slot]};
        {owned, limit} <= {gained - lost, share};
        {under, over} <= {owned < limit, owned > limit};
    end
endmodule

`default_nettype wire
