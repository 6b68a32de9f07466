// The marks of unfinished handshakes, in sets of four. A signal's suffix is its cycle, and the set is read in cycle 0.
//
// A way from another window is empty. Half a stamp tells, as a mistake costs no more than one way for one window.
`default_nettype none

module nf_flood_handshakes #(
    parameter SET_BITS = 12
) (
    input wire clk,
    input wire [SET_BITS-1:0] set_0,
    input wire [31:0] mark_2,
    input wire [15:0] stamp_2,
    input wire in_window_3,
    input wire opens_3,  // a SYN looks for an empty way, and an ACK for its own mark
    output wire found_5,

    // To the way that was found, or to every way.
    input wire write_7,
    input wire wipe_7,
    input wire [SET_BITS-1:0] set_7,
    input wire used_7,
    input wire [31:0] mark_7,
    input wire [15:0] stamp_7
);
    localparam WAYS = 4;

    reg [WAYS-1:0] current_3, marked_3, fitting_4, way_5, way_6, way_7;
    assign found_5 = |way_5;

    genvar w;
    generate
        for (w = 0; w < WAYS; w = w + 1) begin : way
            wire used;
            wire [31:0] mark;
            wire [15:0] stamp;
            nf_ram #(.BITS(49), .DEPTH(1 << SET_BITS), .FORWARD(0)) ram (
                .clk(clk), .write(write_7 && way_7[w] || wipe_7), .write_address(set_7),
                .write_data({used_7, mark_7, stamp_7}),
                .read(1'b1), .read_address(set_0), .advance(1'b1), .read_data({used, mark, stamp})
            );
            always @(posedge clk) {current_3[w], marked_3[w]} <= {used && stamp == stamp_2, mark == mark_2};
        end
    endgenerate

    wire [WAYS-1:0] live_3 = in_window_3 ? current_3 : {WAYS{1'b0}};
    always @(posedge clk) begin
        fitting_4 <= opens_3 ? ~live_3 : live_3 & marked_3;
        way_5 <= fitting_4 & ~{|fitting_4[2:0], |fitting_4[1:0], fitting_4[0], 1'b0};
        {way_7, way_6} <= {way_6, way_5};
    end
endmodule

`default_nettype wire
