// The table's memories. A row of every way is read at stage 3, compared at stage 5, and reported at stage 6.
//
// An entry is {key, used, owned, expires, payload}. The key's top bits are its slot.
`default_nettype none
`include "nf_flow_table.vh"

module nf_table_ways #(
    parameter KEY_BITS = 110,
    parameter SLOT_BITS = 6,
    parameter PAYLOAD_BITS = 54,
    parameter ROW_BITS = 9,
    parameter WAYS = 8,
    parameter TIME = `NF_FLOW_TABLE_TIME_BITS,
    parameter STATE_BITS = 2 + TIME + PAYLOAD_BITS
) (
    input  wire                      clk,
    input  wire [WAYS-1:0]           write,
    input  wire [WAYS*ROW_BITS-1:0]  write_rows,
    input  wire [KEY_BITS-1:0]       write_key,
    input  wire [STATE_BITS-1:0]     write_state,
    input  wire                      read3,
    input  wire [WAYS*ROW_BITS-1:0]  rows3,
    input  wire                      read5,
    input  wire [KEY_BITS-1:0]       key5,
    input  wire [TIME-1:0]           time5,
    input  wire [WAYS-1:0]           stale5,   // written since, so what was read is of no use
    input  wire                      peek5,
    input  wire [WAYS-1:0]           peeked5,  // a peek names its way, and takes any key
    output reg  [KEY_BITS-1:0]       peeked_key5,
    output reg  [WAYS-1:0]           match6,
    output reg  [WAYS-1:0]           used6,
    output reg  [WAYS-1:0]           owned6,
    output reg  [WAYS-1:0]           live6,
    output reg  [WAYS-1:0]           lent6,    // another slot has borrowed it
    output reg  [WAYS*SLOT_BITS-1:0] slots6,
    output reg  [STATE_BITS-1:0]     state6    // of the way that matched
);
    wire [WAYS*KEY_BITS-1:0] peeked_keys;
    wire [WAYS*STATE_BITS-1:0] matched_states;

    genvar w;
    generate
        for (w = 0; w < WAYS; w = w + 1) begin : way
            wire [KEY_BITS-1:0] key;
            wire used, owned;
            wire [TIME-1:0] expires;
            wire [PAYLOAD_BITS-1:0] payload;
            reg [STATE_BITS-1:0] state;

            nf_ram #(.BITS(KEY_BITS + STATE_BITS), .DEPTH(1 << ROW_BITS), .FORWARD(0)) ram (
                .clk(clk), .write(write[w]), .write_address(write_rows[w*ROW_BITS+:ROW_BITS]),
                .write_data({write_key, write_state}), .read(read3), .read_address(rows3[w*ROW_BITS+:ROW_BITS]),
                .advance(1'b1), .read_data({key, used, owned, expires, payload})
            );

            always @(posedge clk)
                if (read5) begin
                    match6[w] <= used && !stale5[w] && (peek5 ? peeked5[w] : key == key5);
                    {used6[w], owned6[w], live6[w]} <= {used, owned, expires > time5};
                    lent6[w] <= !owned && key[KEY_BITS-1-:SLOT_BITS] != key5[KEY_BITS-1-:SLOT_BITS];
                    slots6[w*SLOT_BITS+:SLOT_BITS] <= key[KEY_BITS-1-:SLOT_BITS];
                    state <= {used, owned, expires, payload};
                end

            assign peeked_keys[w*KEY_BITS+:KEY_BITS] = peeked5[w] ? key : {KEY_BITS{1'b0}};
            assign matched_states[w*STATE_BITS+:STATE_BITS] = match6[w] ? state : {STATE_BITS{1'b0}};
        end
    endgenerate

    integer i;
    always @* begin
        {peeked_key5, state6} = 0;
        for (i = 0; i < WAYS; i = i + 1) begin
            peeked_key5 = peeked_key5 | peeked_keys[i*KEY_BITS+:KEY_BITS];
            state6 = state6 | matched_states[i*STATE_BITS+:STATE_BITS];
        end
    end
endmodule

`default_nettype wire
