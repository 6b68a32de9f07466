// Remembers dropped SYNs, to know one that is sent again, as a real client's is. A signal's suffix is its cycle.
//
// A row cannot be taken over before its client has had its turn, so a flood that overfills the table lowers each
// client's chance only in proportion. No segment waits for a write, as a SYN that follows so soon is no retry.
`default_nettype none

module nf_flood_retries #(
    parameter ROW = 14
) (
    input wire clk,
    input wire [ROW-1:0] row_0,
    input wire [10:0] tag_2,
    input wire [5:0] tick_2,  // of 262 ms. It wraps, so now and then an old row passes for a young one
    output reg retried_5,

    input wire drops_6,
    input wire [ROW-1:0] row_7,
    input wire [10:0] tag_7
);
    localparam [5:0] SOONEST = 6'd2, KEPT_FOR = 6'd4, LATEST = 6'd38;

    wire used_2;
    wire [10:0] held_2;
    wire [5:0] dropped_2, tick_7;
    reg [5:0] age_3;
    reg used_3, same_3, known_4, ripe_4, free_4, takes_5, takes_6, writes_7;

    nf_ram #(.BITS(18), .DEPTH(1 << ROW), .FORWARD(0)) rows (
        .clk(clk), .write(writes_7), .write_address(row_7), .write_data({1'b1, tag_7, tick_7}),
        .read(1'b1), .read_address(row_0), .advance(1'b1), .read_data({used_2, held_2, dropped_2})
    );
    nf_delay #(.BITS(6), .CYCLES(5)) tick_to_7 (.clk(clk), .in(tick_2), .out(tick_7));

    always @(posedge clk) begin
        {used_3, same_3, age_3} <= {used_2, held_2 == tag_2, tick_2 - dropped_2};
        known_4 <= used_3 && same_3 && age_3 <= LATEST;
        {ripe_4, free_4} <= {age_3 >= SOONEST, !used_3 || age_3 > KEPT_FOR};
        {retried_5, takes_5} <= {known_4 && ripe_4, free_4 && !known_4};
        {takes_6, writes_7} <= {takes_5, takes_6 && drops_6};
    end
endmodule

`default_nettype wire
