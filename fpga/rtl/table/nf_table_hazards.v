// What an operation missed because it read the memories before the five operations ahead of it had written them.
//
// The write of the operation that is d ahead is on the bus while this one is at stage 8 - d. A write to one of its rows
// makes that way stale. A write of its own key is kept, and replaces what was read. Writes 5, 4 and 3 ahead are gathered
// here. For the last two there is no time, so the store is told beforehand whether they will matter.
`default_nettype none

module nf_table_hazards #(
    parameter KEY_BITS = 110,
    parameter STATE_BITS = 104,
    parameter ROW_BITS = 9,
    parameter WAYS = 8,
    parameter ROWS = WAYS * ROW_BITS
) (
    input  wire                  clk,
    input  wire [7:2]            keyed,  // by stage: there is an operation, and it is no peek
    input  wire [KEY_BITS-1:0]   key2, key3, key4, key5, key6, key7,
    input  wire [ROWS-1:0]       rows3, rows4, rows5, rows7,
    input  wire                  write,
    input  wire [WAYS-1:0]       write_way,
    input  wire [ROWS-1:0]       write_rows,
    input  wire [STATE_BITS-1:0] write_state,
    output reg  [WAYS-1:0]       stale5,
    output reg  [WAYS-1:0]       stale6,
    output reg                   kept6,
    output reg  [WAYS-1:0]       kept_way6,
    output reg  [STATE_BITS-1:0] kept_state6,
    output reg  [2:1]            same6,          // by distance: that operation has the same key
    output reg  [WAYS-1:0]       near_second6,   // the ways in which the operation 2 ahead has the same row
    output reg  [WAYS-1:0]       near_ahead6,    // the same for the one just ahead, if its key is another
    output reg  [WAYS-1:0]       near_behind6    // and for the one just behind
);
    function [WAYS-1:0] shared(input [ROWS-1:0] some, input [ROWS-1:0] others);
        integer w;
        for (w = 0; w < WAYS; w = w + 1) shared[w] = some[w*ROW_BITS+:ROW_BITS] == others[w*ROW_BITS+:ROW_BITS];
    endfunction

    localparam [WAYS-1:0] NONE = 0;

    reg [5:1] same3;
    reg [4:1] same4;
    reg [3:1] same5;
    reg [WAYS-1:0] stale4, kept_way4, kept_way5;
    reg kept4, kept5;
    reg [STATE_BITS-1:0] kept_state4, kept_state5;

    wire [WAYS-1:0] written = write ? write_way : NONE;

    always @(posedge clk) begin
        same3 <= keyed[2] ? keyed[7:3] & {key2 == key7, key2 == key6, key2 == key5, key2 == key4, key2 == key3} : 5'd0;
        {same4, same5, same6} <= {same3[4:1], same4[3:1], same5[2:1]};

        // A peek needs no forwarding. It is spoilt only by a write in the very cycle of its read.
        stale4 <= written & shared(rows3, write_rows);
        stale5 <= stale4 | (keyed[4] ? written & shared(rows4, write_rows) : NONE);
        stale6 <= stale5 | (keyed[5] ? written & shared(rows5, write_rows) : NONE);

        {kept4, kept_way4, kept_state4} <= {write && same3[5], write_way, write_state};
        {kept5, kept_way5, kept_state5} <=
            write && same4[4] ? {1'b1, write_way, write_state} : {kept4, kept_way4, kept_state4};
        {kept6, kept_way6, kept_state6} <=
            write && same5[3] ? {1'b1, write_way, write_state} : {kept5, kept_way5, kept_state5};

        near_second6 <= keyed[5] ? shared(rows5, rows7) : NONE;
        near_behind6 <= keyed[4] && keyed[5] && !same4[1] ? shared(rows4, rows5) : NONE;
        near_ahead6 <= near_behind6;
    end
endmodule

`default_nettype wire
