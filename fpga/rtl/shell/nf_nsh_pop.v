// Takes Ethernet and NSH off a packet, and checks them. Two stages, which move with `advance`.
//
// A beat of the tenant's frame is the top of one arriving beat and the bottom of the next. What is left of a last beat
// goes out while the next packet's first beat comes in, which gives nothing yet, so the input never waits.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"
`include "nf_nsh.vh"

module nf_nsh_pop #(
    parameter WIDTH = 512,
    parameter USER_BITS = 1
) (
    input  wire                             clk,
    input  wire                             rst,
    input  wire                             advance,
    input  wire [WIDTH-1:0]                 s_data,
    input  wire                             s_first,
    input  wire                             s_last,
    input  wire [`NF_USER_LENGTH_BITS-1:0]  s_length,
    input  wire [USER_BITS-1:0]             s_user,
    input  wire                             s_valid,
    output wire [31:0]                      next_key,  // m_header's key, a stage early
    output reg  [WIDTH-1:0]                 m_data,
    output reg                              m_first,
    output reg                              m_last,
    output reg  [`NF_SHELL_HEADER_BITS-1:0] m_header,  // these five count on every beat
    output reg                              m_probe,
    output reg                              m_bad,
    output reg                              m_too_long,
    output reg  [USER_BITS-1:0]             m_user,
    output reg                              m_valid
);
    localparam BYTES = WIDTH / 8, LANE = $clog2(BYTES), LENGTH = `NF_USER_LENGTH_BITS;
    localparam SHORT = `NF_NSH_SHORT, LONG = `NF_NSH_LONG;
    localparam SHORT_SHIFT = SHORT % BYTES, LONG_SHIFT = LONG % BYTES;

    // First stage: the previous beat, and the header as far as it has come.
    reg [WIDTH-1:0] held;
    reg [LONG*8-1:0] head;
    reg [4:0] reached;  // bit n: the held beat is beat n or a later one
    reg [LENGTH-1:0] length;
    reg [USER_BITS-1:0] user;
    reg held_valid, held_last, begun, short_spills, long_spills;

    wire [4:0] reaching = s_first ? 5'b00001 : {reached[3:0], 1'b1};
    wire [LANE-1:0] last_lane = s_length[LANE-1:0] - 1'b1;
    wire unused = &{reached[4], head[135:132]};

    genvar b;
    generate
        for (b = 0; b < LONG; b = b + 1) begin : capture
            always @(posedge clk)
                if (advance && s_valid && reaching[b / BYTES +: 2] == 2'b01) head[b*8 +: 8] <= s_data[b % BYTES * 8 +: 8];
        end
    endgenerate

    wire [5:0] words = head[125:120];
    wire [31:0] tlv = head[239:208];
    wire has_tlv = words[2];
    wire keeps_tlv = has_tlv && tlv != 0;  // a server sends no empty one either
    wire [LENGTH-1:0] inner = length - (has_tlv ? LONG[LENGTH-1:0] : SHORT[LENGTH-1:0]);
    wire well_formed = head[111:96] == `NF_NSH_ETHERTYPE && head[119:118] == 2'd0
        && head[131:128] == `NF_NSH_MD_TYPE && head[143:136] == `NF_NSH_NEXT_ETHERNET
        && (has_tlv ? words == 6'd4 && head[207:176] == `NF_NSH_TLV_HEAD && length >= LONG + `NF_MIN_FRAME
                    : words == 6'd2 && length >= SHORT + `NF_MIN_FRAME);

    assign next_key = {head[151:144], head[159:152], head[167:160], head[175:168]};

    // Second stage. A runt gives one beat too, so that it can be counted.
    wire past_header = has_tlv ? reached[LONG / BYTES] : reached[SHORT / BYTES];
    wire spills = has_tlv ? long_spills : short_spills;  // the last beat has bytes above the shift
    wire emits = held_valid && (held_last ? spills || !begun : s_valid && past_header);

    always @(posedge clk) begin
        if (advance) begin
            if (s_valid) begin
                {held, held_last, reached, length, user} <= {s_data, s_last, reaching, s_length, s_user};
                short_spills <= last_lane >= SHORT_SHIFT[LANE-1:0];
                long_spills <= last_lane >= LONG_SHIFT[LANE-1:0];
            end
            held_valid <= s_valid || (held_valid && !held_last);
            begun <= held_valid && !held_last && (begun || emits);

            m_valid <= emits;
            m_data <= has_tlv ? {s_data[LONG_SHIFT*8-1:0], held[WIDTH-1:LONG_SHIFT*8]}
                              : {s_data[SHORT_SHIFT*8-1:0], held[WIDTH-1:SHORT_SHIFT*8]};
            if (held_last) m_data[WIDTH-1 -: SHORT_SHIFT*8] <= 0;  // none of the next packet, even past the end
            if (held_last && has_tlv) m_data[WIDTH-1 -: LONG_SHIFT*8] <= 0;
            m_first <= !begun;
            m_last <= held_last || (s_last && !spills);
            m_header <= `NF_SHELL_HEADER_PACK(head[95:0], {head[117:112], head[127:126]}, next_key, keeps_tlv, tlv, inner);
            m_probe <= head[117];
            m_bad <= !well_formed;
            m_too_long <= has_tlv ? length > LONG + `NF_MAX_FRAME : length > SHORT + `NF_MAX_FRAME;
            m_user <= user;
        end
        if (rst) {held_valid, begun, m_valid} <= 0;
    end

    wire unused_header = &held[SHORT_SHIFT*8-1:0];
`ifndef SYNTHESIS
    initial head = 0;
`endif
endmodule

`default_nettype wire
