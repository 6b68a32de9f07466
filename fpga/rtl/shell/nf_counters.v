// Rows of 48-bit counters in RAM. A row can be added to in every cycle, the same one too.
//
// The host reads or clears a row in a cycle that has no addition, so that it never delays a packet. If it finds none
// for a while, `starved` asks for one.
`default_nettype none

module nf_counters #(
    parameter ADDRESS_BITS = 6,
    parameter LANES = 1,
    parameter AMOUNT_BITS = 1
) (
    input  wire                         clk,
    input  wire                         rst,
    input  wire                         wiping,
    input  wire [15:0]                  wipe_address,
    input  wire                         add,
    input  wire [ADDRESS_BITS-1:0]      add_address,
    input  wire [LANES*AMOUNT_BITS-1:0] amounts,
    input  wire                         host_read,
    input  wire                         host_clear,
    input  wire [ADDRESS_BITS-1:0]      host_address,
    output reg  [LANES*48-1:0]          value,
    output reg                          host_done,
    output wire                         starved
);
    localparam ROW = LANES * 48, AMOUNTS = LANES * AMOUNT_BITS;

    // Stage 0 reads the RAM, stage 2 adds, and stage 3 writes. The two newest sums are not in the RAM yet.
    reg [ADDRESS_BITS-1:0] address_0, address_1, address_2, address_3;
    reg [AMOUNTS-1:0] amounts_0, amounts_1, amounts_2;
    reg [3:0] valid;
    reg [2:0] for_host, clears;
    reg [ROW-1:0] older;
    reg follows_newest, follows_older, pending, pending_clear;
    reg [6:0] waited;
    integer lane;

    wire [ROW-1:0] stored;
    wire [ROW-1:0] current = follows_newest ? value : follows_older ? older : stored;
    wire serves = pending && !add && !wiping;
    wire unused = &wipe_address;

    assign starved = waited[6];

    nf_ram #(.BITS(ROW), .DEPTH(1 << ADDRESS_BITS)) rows (
        .clk(clk), .write(valid[3]), .write_address(address_3), .write_data(value),
        .read(1'b1), .read_address(address_0), .advance(1'b1), .read_data(stored)
    );

    always @(posedge clk) begin
        if (serves) pending <= 1'b0;
        if (host_read || host_clear) {pending, pending_clear} <= {1'b1, host_clear};
        waited <= pending ? waited + {6'd0, !starved} : 7'd0;

        address_0 <= wiping ? wipe_address[ADDRESS_BITS-1:0] : add ? add_address : host_address;
        amounts_0 <= add ? amounts : 0;
        {address_1, address_2, address_3} <= {address_0, address_1, address_2};
        {amounts_1, amounts_2} <= {amounts_0, amounts_1};
        valid <= {valid[2:0], add || serves || wiping};
        {host_done, for_host} <= {for_host, serves};
        clears <= {clears[1:0], wiping || (serves && pending_clear)};
        follows_newest <= valid[2] && address_1 == address_2;
        follows_older <= valid[3] && address_1 == address_3;

        for (lane = 0; lane < LANES; lane = lane + 1)
            value[lane*48 +: 48] <= clears[2] ? 48'd0
                : current[lane*48 +: 48] + {{48-AMOUNT_BITS{1'b0}}, amounts_2[lane*AMOUNT_BITS +: AMOUNT_BITS]};
        older <= value;
        if (rst) {pending, valid, for_host, host_done} <= 0;
    end
endmodule

`default_nettype wire
