// Picks a header out of a frame as its beats go by. The header starts at byte FIRST + 4 * skip, where `skip` may
// come from any earlier bytes of the frame. A byte is in `field` from the cycle after its beat until the next frame.
`default_nettype none

module nf_grab #(
    parameter WIDTH = 512,
    parameter FIRST = 14,  // even
    parameter BYTES = 20,  // even
    parameter SKIP_BITS = 1
) (
    input wire clk,
    input wire [WIDTH-1:0] data,
    input wire [13:0] offset,  // of the beat's first byte. Between beats, that of the next one
    input wire [SKIP_BITS-1:0] skip,
    output wire [8*BYTES-1:0] field  // the first byte is the highest
);
    localparam BEAT_SHIFT = $clog2(WIDTH / 8);

    // Which of a beat's 32-bit words is meant, counted from where the header would be with nothing skipped.
    wire [13:0] skipped = {{(12 - SKIP_BITS) {1'b0}}, skip, 2'b00};
    wire [BEAT_SHIFT-3:0] word = skipped[BEAT_SHIFT-1:2];

    genvar i, j;
    generate
        for (i = 0; i < BYTES; i = i + 2) begin : pair
            localparam [13:0] PLACE = FIRST + i;
            // Only every other pair of bytes can hold this one, which halves the multiplexer.
            wire [WIDTH/2-1:0] candidates;
            for (j = 0; j < WIDTH / 32; j = j + 1) begin : candidate
                localparam BIT = (8 * (FIRST + i) + 32 * j) % WIDTH;
                assign candidates[16*j+:16] = {data[BIT+:8], data[BIT+8+:8]};
            end

            wire [13:0] place = PLACE + skipped;
            reg [15:0] held = 16'd0;
            always @(posedge clk) if (place >> BEAT_SHIFT == offset >> BEAT_SHIFT) held <= candidates[16*word+:16];
            assign field[8*(BYTES-i)-1-:16] = held;
        end
    endgenerate

    wire unused = &{1'b0, data};
endmodule

`default_nettype wire
